with deleted as (delete from feedgate.events where id > $1 and id <= $2)
update feedgate.retention set deleted_to = $2
