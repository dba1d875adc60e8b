-- The runs that reach into the period or the one before, so that a year of others is not joined. A month's bill can have hours of
-- the day after it.

select run_id, name, job, owner, status, last_billed_at
from run_economics
where last_billed_at > $from_before and first_billed_at < to_timestamp_seconds(to_unixtime($until) + days(1))
