-- One row is a row of gpu_slots before the replayed moment.

select * from published_gpu_slots where slot_start < $until
