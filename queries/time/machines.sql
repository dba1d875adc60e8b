-- One row is a billed machine, with the GPUs of one of its nodes where that is known.

select machine_id, max(node_gpus) as node_gpus from gpu_lines group by machine_id
