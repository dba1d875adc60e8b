-- One row is the value that the ledger rows of one dimension set have in one of the settings' dimensions.

select distinct billing_period, dimension_set_id, dimension, value from month cross join holding_dimensions
