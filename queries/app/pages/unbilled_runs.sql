-- One row is a run that has estimates. Each word of $search must be somewhere in its id, name, team, owner or project.

select run_id as run, name, team, owner, last_seen_at as last_seen, cost as billed, estimated_cost as estimated, cost_so_far as so_far,
    cost_per_hour as per_hour, run_id as _run
from run_estimates r
left anti join (select unnest(string_to_array($search, ' ')) as word) w
    on strpos(lower(concat_ws(' ', r.run_id, r.name, r.team, r.owner, r.project)), w.word) = 0
order by is_among($own_names, owner) desc, cost_so_far desc nulls last, run_id
