select feedgate.head() as head, feedgate.latest_cursor() as latest,
       (select last_value from feedgate.last_tick) as last_tick,
       (select position from feedgate.journal_head) as journal
