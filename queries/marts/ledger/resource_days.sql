-- One row is a resource's GPU time on a day, for one run or for nobody, at one kind of price.

with days as (
    select
        billing_period, start_of_day(period_start) as day, team, owner, project, workload, run_id, resource_id, instance_type,
        coalesce(gpu_model, instance_type, 'unknown') as gpu_model, region, pricing, is_prepaid(pricing, commitment_id) as is_prepaid,
        min(period_start) as first_at,
        max(period_start) as last_row_at,
        max(period_end) as last_at,
        sum(gpu_hours::decimal(28, 12))::double as gpu_hours,
        sum(case when state = 'busy' then gpu_hours::decimal(28, 12) else 0 end)::double as busy_gpu_hours,
        sum(case when state = 'idle' then gpu_hours::decimal(28, 12) else 0 end)::double as idle_gpu_hours,
        sum(cost) as cost,
        sum(case when state = 'busy' then cost else 0 end) as busy_cost,
        sum(case when state = 'idle' then cost else 0 end) as idle_cost
    from ledger
    where state in ('busy', 'idle', 'unmeasured')
    group by 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
)

-- A run that telemetry does not name has the means of its machine's unnamed GPUs.
select d.*,
    case when d.busy_gpu_hours + d.idle_gpu_hours > 0 then
        case when d.busy_gpu_hours = 0 then 0 else d.busy_gpu_hours * coalesce(own.busy_mean, rest.busy_mean) end
            + case when d.idle_gpu_hours = 0 then 0 else d.idle_gpu_hours * coalesce(own.idle_mean, rest.idle_mean) end
    end as utilized_gpu_hours
from days d
left join utilization_days own on own.resource_id = d.resource_id and own.day = d.day and own.run_id = d.run_id
left join utilization_days rest on rest.resource_id = d.resource_id and rest.day = d.day and rest.run_id = ''
