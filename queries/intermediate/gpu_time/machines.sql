-- One row is a billed machine, with the GPUs of one of its nodes where those are known.

select i.machine_id, min(i.payer_id) as payer_id, max(i.node_gpus) as node_gpus, max(i.gpu_model) as gpu_model, max(s.memory_mib) as memory_mib
from gpu_items i
left join instance_specs s on s.instance_type = catalog_type(i.instance_type)
where i.item_id in (select item_id from amortized_amounts)
group by i.machine_id
