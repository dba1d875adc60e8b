-- One row is a line of GPU time, with its GPUs, and the machine and span whose holders it is divided among.

with lines as (
    select
        l.*,
        coalesce(t.gpus, l.stated_gpus) as gpus,
        coalesce(t.gpu_model, l.card_gpu_model) as gpu_model
    from amortized_lines l
    left join instance_types t on t.instance_type = regexp_replace(l.instance_type, '^ml\.', '')
    where l.kind = 'gpu_time'
),

pooled as (
    select l.line_id, first_value(p.machine_id order by p.place) as machine_id
    from lines l
    join pools p
        on lower(coalesce(l.resource_id, '')) like p.resource
        and coalesce(l.account_id, '') like p.account
        and coalesce(l.instance_type, '') like p.instance_type
    where l.pricing is distinct from 'rate_card'
    group by l.line_id
)

select
    l.line_id,
    l.payer_id,
    l.resource_id,
    l.instance_type,
    l.gpu_model,
    -- Nobody can hold a line that names no machine, or whose GPUs cannot be counted.
    case when l.gpus is null then 'unnamed' else coalesce(p.machine_id, l.machine_id, 'unnamed') end as machine_id,
    case when l.pricing is distinct from 'rate_card' then l.gpus end as node_gpus,
    l.usage_start / 3600 * 3600 as span_start,
    greatest((l.usage_end + 3599) / 3600, l.usage_start / 3600 + 1) * 3600 as span_end,
    l.usage_amount,
    l.usage_amount::double * l.gpus as gpu_hours,
    l.cost,
    l.billed_cost,
    l.list_cost
from lines l
left join pooled p on p.line_id = l.line_id
