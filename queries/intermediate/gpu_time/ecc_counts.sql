-- One row is a value that a GPU's count of memory errors had on a day, with the first slot that shows it.

select machine_id, gpu_id, ecc_errors, start_of_day(slot_start) as day, min(slot_start) as first_at
from series_spans s
join slot_readings r on r.series_id = s.series_id and r.valid_from = s.valid_from
where ecc_errors is not null and machine_id is not null
group by 1, 2, 3, 4
