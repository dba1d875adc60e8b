-- One row is what an approval will add that the bill does not show yet, evenly from `starts_at` to `ends_at`.
-- An approval without an amount promises only what has been drawn on it, and nothing after it was revoked.

with promises as (
    select a.team, a.requester, a.gpus, (a.amount - coalesce(a.actual_cost, 0))::double as rest,
        1 - coalesce(a.actual_cost, 0)::double / a.amount::double as share_left, a.id,
        to_unixtime(greatest(a.starts_at, r.billed_until)) as starts_at, to_unixtime(a.ends_at) as ends_at
    from approval_costs a
    cross join bill_reach r
    where a.status = 'approved' and a.amount > coalesce(a.actual_cost, 0)
),

claimed as (
    select a.team, a.requester, c.gpus, c.amount::double / (to_unixtime(c.held_until) - to_unixtime(c.drawn_at)) as each_second,
        to_unixtime(greatest(c.drawn_at, r.billed_until)) as starts_at, to_unixtime(least(c.held_until, a.ends_at)) as ends_at
    from bill_reach r
    cross join approvals a
    join claims c on c.approval_id = a.id
    where a.amount is null and c.held_until > c.drawn_at
)

select p.team, p.requester, p.starts_at, p.ends_at, p.rest as cost, p.gpus * a.hours * p.share_left as gpu_hours
from promises p
left join approvals a on a.id = p.id
where p.ends_at > p.starts_at
union all
select team, requester, starts_at, ends_at, each_second * (ends_at - starts_at), gpus * (ends_at - starts_at) / hours(1)
from claimed
where ends_at > starts_at
