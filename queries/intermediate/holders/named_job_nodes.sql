-- One row is a node of a Slurm attempt that has several, with the number of GPUs on which telemetry names the job there.
-- An attempt has rows only if these numbers add up to the GPUs in its record.

with named as (
    select j.holder_id, j.started_at, j.gpus as all_gpus, n.short_name as node, count(distinct s.gpu_id) as gpus
    from (select * from job_holders where strpos(nodes, ',') > 0 and scheduler = 'slurm' and coalesce(mig_instances, 0) = 0) j
    join series_holders h on h.holder_id = j.holder_id and h.valid_from < j.ended_at and h.valid_until > j.started_at
    join gpu_series s on s.series_id = h.series_id
    join node_names n on n.node = s.node
    where strpos(',' || j.nodes || ',', ',' || n.short_name || ',') > 0
    group by 1, 2, 3, 4
)

select n.holder_id, n.started_at, n.node, n.gpus::double as gpus
from (select holder_id, started_at from named group by 1, 2 having sum(gpus) = max(all_gpus)) whole
join named n on n.holder_id = whole.holder_id and n.started_at = whole.started_at
