-- Lever 6. One row is a Savings Plan to renew or to add for an instance family: the hourly use below it, and what it covers.
--
-- The baseline is the use that 95% of the last 90 days' hours reached, and 95% of the last week's. A share of it is the target. The
-- commitments that stay fill it first, then renewals, then a new plan. Use is at on-demand prices.

with ranked as (
    select
        h.*,
        h.period_start >= w.last_week_from as is_last_week,
        h.period_start >= w.last_week_from + days(6) as is_last_day,
        row_number() over (partition by h.family order by h.use desc) as place,
        row_number() over (partition by h.family, h.period_start >= w.last_week_from order by h.use desc) as place_in_part
    from advice_window w
    join family_hours h on w.history_days >= 90
),

-- An hour without use has no row, so a family with too few rows has no baseline.
baselines as (
    select family, least(
        coalesce(max(case when place = ceil(0.95 * 90 * 24) then use end), 0),
        coalesce(max(case when is_last_week and place_in_part = ceil(0.95 * 7 * 24) then use end), 0)
    ) as baseline, coalesce(max(case when is_last_day then use end), 0) as recent_peak
    from ranked
    group by family
    having bool_and(is_hourly)
),

targets as (
    select
        b.*,
        b.baseline * a.commit_share as target,
        coalesce(c.staying, 0) as staying,
        coalesce(c.ending, 0) as ending,
        c.ends_at,
        o.plan_type,
        o.most_discount,
        o.discount,
        o.discount_source,
        -- The deeper the discount, the more use an amount covers. An unknown one must not take the plan past the target.
        case when o.discount_source = 'guess' then (1 - o.most_discount) / (1 - o.discount) else 1 end as safe_share
    from advice_settings a
    cross join baselines b
    join plan_offers o on o.family = b.family
    left join family_commitments c on c.family = b.family
    where coalesce(c.has_list_cost, true)
)

select *, true as is_renewal, staying as below, least(target - staying, ending) * safe_share as covers from targets
union all
select *, false as is_renewal, staying + ending as below, (target - staying - ending) * safe_share as covers from targets
