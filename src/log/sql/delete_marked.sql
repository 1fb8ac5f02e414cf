delete from feedgate.events
where id <= (select id from (select id from feedgate.events where id <= $1 order by id limit $2) oldest
             order by id desc limit 1)
  and id <= $1
