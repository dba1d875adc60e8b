-- The chosen fleet figures, for people.

select
    billing_period as month,
    coalesce(team, '(all)') as team,
    measured_cost::double / nullif(gpu_cost::double, 0) as "measured %",
    cost_per_busy_gpu_hour as "per busy GPU-hour",
    cost_per_pflop_hour as "per PFLOP-hour",
    case pflop_basis when 'tensor_activity' then 'tensor activity' when 'busy_time_at_peak' then 'peak: a lower bound' end as "resting on",
    failure_rate as "failed %",
    preemption_rate as "preempted %",
    gpu_hours_between_failures as "GPU-hours per node failure",
    hardware_errors as "hardware errors",
    median_seconds_to_busy / 60.0 as "submit to busy, min"
from chosen
