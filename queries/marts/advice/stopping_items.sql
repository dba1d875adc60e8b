-- One row is an item of `idle` or `schedule`.

with services as (
    select o.subject, min(o.needed) as fewest, ceil(max(o.instances) - 1e-6) as most
    from advice_window w join off_peak_hours o on o.period_start >= w.recent_from
    group by o.subject
),

nights as (
    select subject, count(distinct hour_of_week(period_start)) as hours from night_hours group by subject
),

items as (
    select case when j.is_abandoned then 'abandoned' else 'idle' end as template, s.lever, s.subject, s.team, s.monthly_saving,
        s.hours, j.instance_type, j.is_one_machine, j.latest_resource_id, j.serves
    from subject_savings s
    join advice_subjects j on j.subject = s.subject
    where s.lever = 'idle'

    union all by name

    select 'nights' as template, s.lever, s.subject, s.team, s.monthly_saving, n.hours, t.team is not null as has_working_hours
    from subject_savings s
    join nights n on n.subject = s.subject
    left join (select distinct team from working_hours) t on t.team = s.team
    where s.lever = 'schedule'

    union all by name

    select 'traffic' as template, s.lever, s.subject, s.team, s.monthly_saving, v.most, v.fewest
    from subject_savings s
    join services v on v.subject = s.subject
    where s.lever = 'schedule'
)

select items.*, w.recent_days, w.until,
    case when fewest <= 1 then 'high' when template = 'traffic' or serves then 'medium' else 'low' end as risk_level
from advice_window w
cross join items
