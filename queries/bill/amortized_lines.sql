-- One row is a line with its final cost, before it is divided among days and holders.

-- A Savings Plan's negations cancel the usage that it covered. Both become 0; any difference stays as one line.
with negated_plans as (
    select
        payer_id,
        billing_period,
        coalesce(discount_id, '') as plan,
        min(case when kind = 'negation' then account_id end) as account_id,
        min(case when kind = 'negation' then service end) as service,
        min(usage_start) as usage_start,
        sum(billed_cost) as difference
    from charges
    where kind = 'negation' or line_type = 'SavingsPlanCoveredUsage' and kind <> 'split'
    group by 1, 2, 3
    having bool_or(kind = 'negation')
),

ordinary as (
    select
        c.* except (billed_cost, cost),
        case when p.plan is null then c.billed_cost else 0 end::decimal(28, 12) as billed_cost,
        case when c.lacks_amortization and c.line_type = 'SavingsPlanCoveredUsage' and p.plan is null
            then c.billed_cost else c.cost end as cost,
        b.reached_at,
        -- The commitment for the part of the line's span that the bill has not reached.
        case when c.kind = 'unused_commitment' and b.reached_at < least(c.usage_end, b.month_end) then
            c.committed_quantity * (c.usage_end - greatest(b.reached_at, c.usage_start)) / nullif(c.usage_end - c.usage_start, 0)
        end as quantity_ahead
    from linked_charges c
    join bills b on b.payer_id = c.payer_id
    left join negated_plans p
        on p.payer_id = c.payer_id and p.plan = coalesce(c.discount_id, '') and c.line_type = 'SavingsPlanCoveredUsage'
    left join (select distinct capacity_id from block_days) k on k.capacity_id = c.capacity_id and c.capacity_role is not null
    where c.kind not in ('split', 'negation') and k.capacity_id is null
),

-- In an open month AWS can count the hours still to come as unused. They are prepaid, not waste.
-- Where less than that is unused, it evidently has not counted them.
ahead as (
    select *, case when unused_quantity > 0 and unused_quantity >= quantity_ahead - 1e-6 then quantity_ahead else 0 end as not_yet
    from ordinary
),

prepaid as (
    select
        *,
        case
            when not_yet = 0 then 0
            when unused_quantity - not_yet < 1e-6 then cost
            else (cost::double * not_yet / unused_quantity)::decimal(28, 12)
        end::decimal(28, 12) as prepaid_cost
    from ahead
),

lines as (
    select
        * except (cost, committed_quantity, unused_quantity, quantity_ahead, not_yet),
        (cost - prepaid_cost)::decimal(28, 12) as cost,
        committed_quantity - not_yet as committed_quantity,
        unused_quantity - not_yet as unused_quantity
    from prepaid
    union all by name
    select payer_id, billing_period, account_id, service, nullif(plan, '') as discount_id, 'savings_plan' as discount_kind,
        'SavingsPlanNegation' as line_type, 'other' as kind, usage_start, usage_start + 3600 as usage_end,
        difference::decimal(28, 12) as billed_cost, 0::decimal(28, 12) as cost
    from negated_plans
    where difference <> 0
    union all by name
    select * from block_lines
    union all by name
    select * from rate_card_lines
)

select row_number() over ()::bigint as line_id, * from lines
