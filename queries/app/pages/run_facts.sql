-- The one row is what else is known of a run.

select
    name, team, owner, project, workload, replace(status, '_', ' ') as status, nullif(concat_ws(' ', model, version), '') as model, gpus,
    cost as cost_with_extras, queue_seconds as time_in_the_queue_seconds, startup_cost as idle_at_start,
    case when not failure_cost_is_upper_bound and failure_cost > 0 then failure_cost end as lost_to_failures,
    case when failure_cost_is_upper_bound and failure_cost > 0 then failure_cost end as lost_to_failures_at_most,
    earlier_mean_cost as mean_of_earlier_runs_of_this_job,
    case when may_wait_on_network then 'It looks busy, but may mostly wait on the network.' end as warning
from run_economics
where run_id = $run
