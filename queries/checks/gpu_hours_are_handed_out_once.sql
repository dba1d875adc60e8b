-- Each resource's GPU-hours in the ledger are those that were billed, in every hour of an hourly bill.
-- Longer spans are cut into days, so a resource that has any is compared over the month. Only a correction has negative hours.

with resources as (
    select coalesce(resource_id, '') as resource_id, max(span_end - span_start) <= hours(1) as is_hourly from gpu_lines group by 1
),

both_sides as (
    select r.resource_id, case when r.is_hourly then l.span_start end as hour, l.gpu_hours as billed, 0::double as handed_out
    from resources r
    join gpu_lines l on r.resource_id = coalesce(l.resource_id, '')
    union all
    select coalesce(l.resource_id, ''), case when r.is_hourly then l.period_start end, 0::double, l.gpu_hours
    from ledger l
    left join resources r on r.resource_id = coalesce(l.resource_id, '')
    where l.gpu_hours <> 0
)

select
    resource_id,
    to_timestamp_seconds(hour) as hour,
    sum(billed) as billed_gpu_hours,
    sum(handed_out) as in_ledger,
    sum(handed_out) - coalesce(sum(billed), 0) as difference
from both_sides
group by resource_id, both_sides.hour
having abs(sum(handed_out) - coalesce(sum(billed), 0)) > 1e-6 or min(handed_out) < 0 and coalesce(min(billed), 0) >= 0
