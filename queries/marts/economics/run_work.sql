-- One row is the GPU time that a team's run, or nobody, held in the month, and how much work came of it.

with held as (
    select
        billing_period, team, run_id, resource_id, gpu_model, period_start, period_end,
        sum(gpu_hours) as gpu_hours,
        sum(case when state = 'busy' then gpu_hours else 0 end) as busy_hours,
        sum(case when state in ('busy', 'idle') then gpu_hours else 0 end) as measured_hours,
        sum(cost) as cost,
        sum(case when state in ('busy', 'idle') then cost else 0 end) as measured_cost
    from ledger
    where gpu_hours > 0
    group by all
),

rated as (
    select
        h.*,
        s.tflops / 1000 as pflops,
        p.has_tensor and (p.tensor_activity is not null or h.busy_hours = 0) as has_tensor,
        p.tensor_activity,
        p.saturated_share,
        p.has_error_counters
    from held h
    left join gpu_speeds s on s.gpu_model = h.gpu_model
    left join host_periods p on p.resource_id = h.resource_id
        and p.seconds = case when h.period_end - h.period_start > hours(1) then days(1) else hours(1) end
        and p.period_start = case when h.period_end - h.period_start > hours(1) then start_of_day(h.period_start) else h.period_start end
),

periods as (
    select
        billing_period, team, run_id, period_start,
        sum(gpu_hours) as gpu_hours,
        sum(busy_hours) as busy_gpu_hours,
        sum(measured_hours) as measured_gpu_hours,
        sum(cost) as gpu_cost,
        sum(measured_cost) as measured_cost,
        sum(case when pflops is not null then measured_cost end) as rated_cost,
        sum(busy_hours * pflops) as peak_pflop_hours,
        sum(case when has_tensor and pflops is not null then measured_cost end) as tensor_cost,
        sum(case when has_tensor then busy_hours end) as tensor_gpu_hours,
        sum(busy_hours * tensor_activity) as tensor_active_hours,
        sum(busy_hours * tensor_activity * pflops) as tensor_pflop_hours,
        sum(busy_hours * saturated_share) as saturated_gpu_hours,
        bool_or(has_error_counters) as has_error_counters,
        sum(gpu_hours * hours(1) / (period_end - period_start)) as gpus,
        count(*) as machines
    from rated
    group by 1, 2, 3, 4
),

parts as (
    select * from periods
    union all by name
    select billing_period, team, run_id, hardware_errors from month cross join team_errors
)

select
    billing_period, team, run_id,
    sum(gpu_hours) as gpu_hours,
    sum(busy_gpu_hours) as busy_gpu_hours,
    sum(measured_gpu_hours) as measured_gpu_hours,
    sum(gpu_cost) as gpu_cost,
    sum(measured_cost) as measured_cost,
    sum(rated_cost) as rated_cost,
    sum(peak_pflop_hours) as peak_pflop_hours,
    sum(tensor_cost) as tensor_cost,
    sum(tensor_gpu_hours) as tensor_gpu_hours,
    sum(tensor_active_hours) as tensor_active_hours,
    sum(tensor_pflop_hours) as tensor_pflop_hours,
    sum(saturated_gpu_hours) as saturated_gpu_hours,
    coalesce(sum(hardware_errors), case when bool_or(has_error_counters) then 0 end) as hardware_errors,
    max(gpus) as peak_gpus,
    max(machines) as peak_machines
from parts
group by 1, 2, 3
