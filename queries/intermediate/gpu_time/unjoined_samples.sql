-- One row is an hour of samples from a node whose name did not join, in slots of one GPU.

select node as unjoined_node, start_of_hour(slot_start) as hour, sum(gpu_share::decimal(28, 12)) as unjoined_slots
from series_spans s
join slot_readings r on r.series_id = s.series_id and r.valid_from = s.valid_from
where machine_id is null
group by 1, 2
