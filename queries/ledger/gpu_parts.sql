-- One row is a line of GPU time with the share that one holder had of it in one state. It covers one of `line_slices`.
-- view

select
    l.line_id,
    l.item_id,
    s.period_start,
    least(l.span_end, s.period_start / 86400 * 86400 + 86400) as period_end,
    s.holder_id,
    s.state,
    l.gpu_hours * s.share as gpu_hours,
    s.share,
    s.share as cost_share,
    l.cost,
    l.billed_cost,
    l.list_cost
from span_shares s
join billed_spans b on b.span_id = s.span_id
join (select row_number() over ()::bigint as line_id, * from gpu_lines where span_start >= $slice_start and span_start < $slice_end) l
    on l.machine_id = b.machine_id and l.span_start = b.span_start and l.span_end = b.span_end
where s.span_start >= $slice_start and s.span_start < $slice_end and b.span_start >= $slice_start and b.span_start < $slice_end
