-- One row is the discount that the company's own commitments of one type and term have given an instance family.
-- A Savings Plan whose fee does not show its type is taken for a Compute plan only if its discount is nearer to that one's.

with terms as (
    select commitment_id, round((max(to_unixtime(ends_at)) - min(to_unixtime(starts_at))) / days(365.0))::bigint as years
    from commitments
    group by commitment_id
),

each_one as (
    select l.family, t.years, l.commitment_id, l.pricing, sum(l.cost)::double as cost, sum(l.list_cost::double * p.net_share) as use
    from terms t
    join advice_ledger l on l.commitment_id = t.commitment_id
    join net_prices p on p.family = l.family
    where l.pricing in ('reserved', 'savings_plan') and l.list_cost > 0 and l.cost > 0 and t.years is not null
    group by 1, 2, 3, 4
),

typed as (
    select e.*,
        case
            when e.pricing = 'reserved' then 'Reservation'
            when stated.plan_type is not null then stated.plan_type
            when not i.is_sold or 1 - e.cost / e.use < (i.discount + coalesce(c.discount, i.discount * 0.6)) / 2 then 'Compute'
            else 'EC2 Instance'
        end as plan_type
    from each_one e
    left join (select commitment_discount_id, min(plan_type) as plan_type from commitment_days group by 1) stated
        on stated.commitment_discount_id = e.commitment_id
    left join published_rates i on i.instance_family = lower(split_part(e.family, ' ', 1)) and i.years = e.years and i.plan_type = 'EC2 Instance'
    left join published_rates c on c.instance_family = lower(split_part(e.family, ' ', 1)) and c.years = e.years and c.plan_type = 'Compute'
)

select family, years, plan_type, 1 - sum(cost) / sum(use) as discount from typed group by 1, 2, 3
