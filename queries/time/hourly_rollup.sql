-- One row is an hour's claim, or an hour that did not join: all that the ledger takes from the month's slots.
-- Holders go by keys that no setting and no bill changes, so that it can be divided up again under new ones.
-- view

select c.* except (holder_id), h.holder_key, h.run_name
from hour_claims c
left join holders h on h.holder_id = c.holder_id

union all by name

select * from unjoined_hours
