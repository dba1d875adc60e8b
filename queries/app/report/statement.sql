-- One row is a line of a team's statement for $month, before rounding. Its first two lines add up to its ledger cost; with
-- the shared and pooled lines, to its cost in team_costs; and with the bridge, to its part of the invoice.
-- Amounts are text, so that they reach the statement exactly.

with own as (
    select
        team, shared_pool,
        sum(case when is_gpu then cost else 0 end) as gpu,
        sum(case when is_gpu then 0 else cost end) as other,
        sum(case when billed_cost > cost then billed_cost - cost else 0 end) as invoiced_not_amortized,
        sum(billed_cost - cost) as bridge
    from ledger
    where billing_period = $month
    group by 1, 2
),

borne as (
    select team, shared_pool, sum(cost) as cost, sum(billed_cost - cost) as bridge
    from team_costs
    where billing_period = $month and allocation <> 'pooled_rate'
    group by 1, 2
),

lines as (
    select team, 1 as place, 'gpu' as line, null as detail, gpu as amount from own
    union all
    select team, 2, 'other', null, other from own
    -- A pool's line is what the team bears of it, less what it put in.
    union all
    select team, 3, 'shared', shared_pool, cost from borne where shared_pool is not null
    union all
    select team, 3, 'shared', shared_pool, -(gpu + other) from own where shared_pool is not null
    union all
    select team, 4, 'pooled_rate', null, cost from team_costs where billing_period = $month and allocation = 'pooled_rate'
    -- The bridge: usage that was paid for at another time or is not billed at all, and fees that pay for other hours.
    union all
    select team, 5, 'amortized_not_invoiced', null, bridge - invoiced_not_amortized from own where shared_pool is null
    union all
    select team, 6, 'invoiced_not_amortized', null, invoiced_not_amortized from own where shared_pool is null
    union all
    select team, case when bridge < 0 then 5 else 6 end, case when bridge < 0 then 'amortized_not_invoiced' else 'invoiced_not_amortized' end,
        shared_pool, bridge
    from borne
    where shared_pool is not null
)

select team, line, detail, sum(amount)::text as amount from lines group by team, place, line, detail order by team, place, detail
