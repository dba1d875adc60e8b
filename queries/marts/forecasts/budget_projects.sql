-- One row is a project that a budget names.

select distinct project from budgets where project is not null
