-- One row is the owner of a budget, with one of the names that they go by.

select distinct owner, owner_name as name from narrow_scopes where owner is not null
