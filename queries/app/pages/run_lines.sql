-- One row is a run's part of a resource's lines in a month, in the months in which it held GPUs.

select
    billing_period as month, coalesce(resource_id, service) as resource, usage_type, pricing, sum(gpu_hours) as gpu_hours,
    case when bool_or(state in ('busy', 'idle')) then sum(case when state = 'idle' then cost else 0 end) end as idle_cost,
    sum(cost) as cost
from ledger
where run_id = $run and billing_period between to_char($first, '%Y-%m') and to_char($last, '%Y-%m')
group by billing_period, resource_id, service, usage_type, pricing
order by month, cost desc, resource, usage_type, pricing
