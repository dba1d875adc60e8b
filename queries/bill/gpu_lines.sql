-- One row is a line of GPU time, with the whole hours that it spans.
-- view

select
    i.*,
    a.usage_start / 3600 * 3600 as span_start,
    greatest((a.usage_end + 3599) / 3600, a.usage_start / 3600 + 1) * 3600 as span_end,
    a.usage_amount,
    a.usage_amount::double * i.gpus as gpu_hours,
    a.cost,
    a.billed_cost,
    a.list_cost
from gpu_items i
join amortized_amounts a on a.item_id = i.item_id
