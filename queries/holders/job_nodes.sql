-- One row is a node of an attempt, with its even part of the attempt's GPUs. NULL GPUs means all of the node's.

with listed as (
    select
        holder_id,
        string_to_array(nodes, ',') as names,
        started_at,
        ended_at,
        gpus::double / cardinality(string_to_array(nodes, ',')) as gpus
    from job_holders
    where nodes is not null and (gpus > 0 or gpus is null and scheduler = 'list')
)

select holder_id, unnest(names) as node, started_at, ended_at, gpus from listed
