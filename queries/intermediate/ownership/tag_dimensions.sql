-- One row is a set of tags or labels, with the value that it gives one of the settings' dimensions.

select t.tag_set_id, k.dimension, first_value(trim(t.value) order by k.place, t.key <> k.key, t.value) as value
from dimension_keys k
join tag_sets t on letters_of(k.match_key) = letters_of(t.match_key)
group by 1, 2
