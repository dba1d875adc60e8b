-- One row is a value of a tag key in a month's bill, with the share of spend that bears the key. Keys and their values come largest
-- first. Credits would hide spend, and are left out.

with spend as (
    select tag_set_id, sum(cost) as cost, sum(case when kind = 'gpu_time' then cost else 0 end) as gpu_cost
    from charges
    where cost > 0
    group by tag_set_id
),

tag_values as (
    select t.match_key, min(t.key) as key, t.name, sum(s.cost) as cost, sum(s.gpu_cost) as gpu_cost
    from (select tag_set_id, match_key, min(key) as key, min(lower(trim(value))) as name from bill_tags group by 1, 2) t
    join spend s on s.tag_set_id = t.tag_set_id
    group by t.match_key, t.name
),

total as (
    select sum(cost)::double as all_cost, sum(gpu_cost)::double as all_gpu_cost from spend
)

select
    min(key) over whole_key as key,
    (sum(cost) over whole_key)::double / all_cost as share,
    (sum(gpu_cost) over whole_key)::double / nullif(all_gpu_cost, 0) as gpu_share,
    name,
    cost,
    gpu_cost
from total
cross join tag_values
window whole_key as (partition by match_key)
order by share desc, 1, cost desc, name
