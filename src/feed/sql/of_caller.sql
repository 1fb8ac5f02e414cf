-- This follows select_consumers.sql. One name may have a row for each feed, and a page ends with all of them.
  and organization = $1 and subject = $2 and named
  and consumer ->> 'name' = coalesce($3, consumer ->> 'name') and (consumer ->> 'name') collate "C" > coalesce($4, '')
order by (consumer ->> 'name') collate "C" fetch first ($5) rows with ties
