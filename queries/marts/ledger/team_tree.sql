-- One row is a team that has a parent or is one, with itself or one of its ancestors.

select * from team_parents
