delete from feedgate.deliveries
where id = any(array(select id from feedgate.deliveries where id > $1 and id <= $2 order by id limit $3))
returning id
