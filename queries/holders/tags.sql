-- One row is a tag of a resource, or a label of a pod.

select billing_period, tag_set_id, key, match_key, value
from (select * from bill_tags union select * from pod_labels)
cross join month
