-- One row is a daily GPU cost of a team that its commitments settle in advance, from `first_day` until before `end_day`.
--
-- block      the prepaid rest of a Capacity Block
-- committed  what a Savings Plan or reservation costs until it ends, whatever happens
-- expiry     what its usage then costs more, on demand, less what went unused of it
-- lately     what the pace of the last 28 days lacks, because a plan began or ended within them

with latest as (
    select c.*, w.today, w.pace_from, day_number(c.starts_at) as first_day, (to_unixtime(c.ends_at) + 1) / days(1) as end_day
    from (
        select day_number(r.billed_until) as today, greatest(day_number(r.billed_until) - 28, h.ledger_from) as pace_from
        from bill_reach r
        cross join (select day_number(min(period_start)) as ledger_from from ledger) h
    ) w
    join (select *, max(billing_period) over (partition by commitment_id) as last_period from commitments where is_gpu) c
        on c.billing_period = c.last_period and month_end(c.billing_period) / days(1) > w.today - 60
),

teams as (
    select l.commitment_id, l.team,
        sum(case when l.is_gpu and day_number(l.period_start) between c.today - 7 and c.today - 1 then l.cost else 0 end)::double
            / greatest(least(7, max(c.today - c.first_day)), 1) as daily,
        sum(case when l.gpu_hours > 0 and day_number(l.period_start) between c.today - 7 and c.today - 1 then l.cost else 0 end)::double
            / greatest(least(7, max(c.today - c.first_day)), 1) as used_daily,
        sum(case when l.is_gpu and day_number(l.period_start) between c.pace_from and c.today - 1 then l.cost else 0 end)::double as in_pace,
        sum(case when l.gpu_hours > 0 and day_number(l.period_start) between c.pace_from and c.today - 1 then l.cost else 0 end)::double
            as used_in_pace,
        sum(case when l.is_gpu and day_number(l.period_start) = c.today - 1 then l.cost else 0 end)::double as last_day_cost,
        sum(greatest(l.billed_cost, 0))::double as paid
    from latest c
    join ledger l on l.commitment_id = c.commitment_id
    group by 1, 2
),

-- A running block goes on as it was used last. One that has not begun is its buyer's. Without a term, it begins within the
-- eight weeks for which blocks are sold ahead.
blocks as (
    select c.prepaid_cost::double as prepaid, t.team, greatest(c.first_day, c.today) as first_day,
        coalesce(c.end_day, c.today + ceil(c.prepaid_cost::double / nullif(sum(t.last_day_cost) over block, 0))::bigint, c.today + 56) as end_day,
        coalesce(t.last_day_cost / nullif(sum(t.last_day_cost) over block, 0), t.paid / nullif(sum(t.paid) over block, 0)) as share
    from latest c
    join teams t on t.commitment_id = c.commitment_id
    where c.kind = 'capacity_block' and c.prepaid_cost > 0
    window block as (partition by c.commitment_id)
),

all_plans as (
    select t.*, c.today, c.pace_from, c.first_day as starts_on, c.end_day as ends_on,
        coalesce(c.on_demand_cost::double / nullif(c.used_cost::double, 0), 1) as on_demand_ratio, coalesce(c.end_day > c.today, true) as is_running
    from latest c
    join teams t on t.commitment_id = c.commitment_id
    where c.kind in ('savings_plan', 'reserved_instance')
),

plans as (
    select * from all_plans where is_running and daily <> 0
)

select 'block' as kind, team, first_day, end_day, prepaid * share / (end_day - first_day) as daily_cost
from blocks
where end_day > first_day and share > 0
union all
select 'committed', team, today, coalesce(ends_on, end_of_time()), daily from plans
union all
select 'expiry', team, ends_on, end_of_time(), used_daily * on_demand_ratio - daily from plans where ends_on is not null
union all
-- What it saved in those days is put back, and what it saves now is taken off. For a plan that renews another, the two cancel out.
select 'lately', team, today, end_of_time(),
    (used_in_pace * on_demand_ratio - in_pace) / (today - pace_from) - case when is_running then used_daily * on_demand_ratio - daily else 0 end
from all_plans
where in_pace <> 0 and today > pace_from and (not is_running or starts_on > pace_from)
