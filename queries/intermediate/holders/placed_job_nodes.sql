-- One row is a row of `job_nodes`, with the attempt's GPUs as telemetry places them on its nodes, where it does.

select j.* replace (case when p.holder_id is null then j.gpus else coalesce(n.gpus, 0) end as gpus)
from job_nodes j
left join (select distinct holder_id, started_at from named_job_nodes) p on p.holder_id = j.holder_id and p.started_at = j.started_at
left join named_job_nodes n on n.holder_id = j.holder_id and n.started_at = j.started_at and n.node = j.node
