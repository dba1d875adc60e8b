-- One row is an item of `spot` or `commit`. A renewal keeps today's bill as it is, so it counts no saving.

with projects as (
    select subject, min(team) as team, count(distinct run_id) as runs, max(machines) as machines,
        max(checkpoint_minutes) as checkpoint_minutes, min(best_minutes) as best_minutes, min(useful_share) as useful_share,
        min(discount) as discount, bool_and(is_discount_billed) as is_discount_billed
    from advice_window
    join spot_hours on period_start >= recent_from
    group by subject
),

items as (
    select 'spot' as template, 'advised' as status, s.lever, s.monthly_saving, p.*
    from subject_savings s
    join projects p on p.subject = s.subject
    where s.lever = 'spot'

    union all by name

    select
        'commit' as template, case when is_renewal then 'renewal' else 'advised' end as status, 'commit' as lever, p.family as subject,
        case when not is_renewal then p.monthly_saving end::decimal(28, 12) as monthly_saving,
        case when is_renewal then p.monthly_saving end::decimal(28, 12) as monthly_amount,
        -- A plan is bought at its public rates, before the company's own discount.
        (p.covers * (1 - p.discount) / n.net_share)::decimal(28, 12) as hourly_commitment,
        plan_type, discount_source, discount, most_discount, ends_at, baseline, target, staying, ending, utilization,
        monthly_saving_at_half
    from advice_settings a
    cross join net_prices n
    join commit_plans p on p.family = n.family
    where p.monthly_saving >= a.min_monthly_saving::double and p.monthly_saving > 0
)

-- A plan cannot be cancelled.
select items.*, w.recent_days, w.until, a.*, case when lever = 'commit' then 'high' else 'medium' end as risk_level
from advice_settings a
cross join advice_window w
cross join items
