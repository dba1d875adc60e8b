-- One row is a tag of the ledger rows that have one set of tags and one of labels. A pod's label comes after the resource's tag.

with pairs as (
    select distinct billing_period, coalesce(tag_set_id, 0) as tag_set_id, coalesce(label_set_id, 0) as label_set_id
    from ledger
    where $month = '' or billing_period = $month
)

select p.*, t.key, t.value, 1 as place from pairs p join tags t on t.billing_period = p.billing_period and t.tag_set_id = p.tag_set_id
union all
select p.*, t.key, t.value, 2 from pairs p join tags t on t.billing_period = p.billing_period and t.tag_set_id = p.label_set_id
order by place, key, value
