-- One row is a request that had been made.

select * from published_approvals where requested_at < $until
