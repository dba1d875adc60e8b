-- One row is the accelerator time that the bill's split cost rows give a pod. The id ends pod/cluster/namespace/name/uid.

select
    c.machine_id,
    c.usage_start,
    coalesce(r.namespace, nullif(split_part(c.resource_id, '/', 3), ''), 'default') as namespace,
    coalesce(nullif(split_part(c.resource_id, '/', 4), ''), nullif(split_part(c.resource_id, '/', -1), ''), 'unknown') as pod,
    coalesce(c.tag_set_id, 0) as own_label_set_id,
    c.split_gpu_hours::double as gpu_hours
from charges c
left join tag_roles r on r.tag_set_id = c.tag_set_id
where c.kind = 'split' and c.split_gpu_hours > 0
