-- One row is an item of `rightsize` or `share`. An idea needs work on the model first, so it counts no saving.

with ideas as (
    select
        i.subject,
        first_value(i.change order by i.cost_ratio, i.change) as idea,
        first_value(i.instance_type order by i.cost_ratio, i.change) as idea_type,
        first_value(i.gpu_model order by i.cost_ratio, i.change) as idea_model,
        min(i.cost_ratio) as cost_ratio,
        bool_or(r.subject is not null) as is_advised
    from smaller_types i
    left join smaller_types r on r.subject = i.subject and r.change = 'none'
    where i.change <> 'none' and (r.subject is null or i.instance_type <> r.instance_type and i.cost_ratio < r.cost_ratio)
    group by i.subject
),

groups as (
    select sharing_group, count(*) as members, min(fits)::bigint as fits, bool_or(has_mig) as has_mig, min(instance_type) as instance_type,
        string_agg(subject, ', ' order by subject) as names, max(peak_memory_mib) as peak_memory_mib, max(utilization) as utilization,
        coalesce(bool_or(workload = 'inference'), false) as serves
    from sharing_candidates
    group by sharing_group
),

items as (
    select
        'rightsize' as template, 'advised' as status, s.lever, s.subject, s.team, s.monthly_saving,
        l.instance_type, l.gpus, l.gpu_model, l.gpus_in_use, l.peak_memory_mib, l.utilization,
        r.instance_type as new_type, r.gpus as new_gpus, r.gpu_model as new_model, r.price_ratio, r.slowdown, r.stretch,
        i.idea, i.idea_type, i.idea_model
    from subject_savings s
    join smaller_types r on r.subject = s.subject and r.change = 'none'
    join subject_loads l on l.subject = s.subject
    left join ideas i on i.subject = s.subject
    where s.lever = 'rightsize'

    union all by name

    select
        'idea' as template, 'idea' as status, 'rightsize' as lever, l.subject, l.team,
        (j.stoppable_cost::double * w.to_month * (1 - i.cost_ratio))::decimal(28, 12) as monthly_amount,
        l.gpus, l.gpu_model, l.gpus_in_use, l.peak_memory_mib, l.utilization, i.idea, i.idea_type, i.idea_model
    from advice_settings a
    cross join advice_window w
    cross join ideas i
    join subject_loads l on l.subject = i.subject
    join advice_subjects j on j.subject = i.subject
    where not i.is_advised and j.stoppable_cost::double * w.to_month * (1 - i.cost_ratio) > a.min_monthly_saving::double

    union all by name

    select
        'share' as template, 'advised' as status, s.lever, s.subject, s.team, s.monthly_saving,
        g.members, g.fits, ceil(g.members::double / g.fits) as machines, g.has_mig, g.instance_type, g.names, g.peak_memory_mib, g.utilization,
        g.serves
    from subject_savings s
    join groups g on g.sharing_group = s.subject
    where s.lever = 'share'
)

select items.*, w.recent_days, w.until, a.memory_headroom,
    case when status = 'idea' or stretch > 3 or serves then 'high' else 'medium' end as risk_level
from advice_settings a
cross join advice_window w
cross join items
