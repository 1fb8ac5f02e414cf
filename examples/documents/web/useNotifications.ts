import { useCallback, useEffect, useState } from "react";
import {
  MarkReadDocument,
  NotificationsDocument,
  type NotificationsSubscription,
  UnreadDocument,
} from "../generated/graphql";
import { request, subscribe } from "./gateway";

type Message = NotificationsSubscription["feed"];

/** A burst of events is counted once, because each query counts against the user's rate limit. */
const COUNT_DELAY_MS = 200;

/** The events on the user's own feed that they have not acknowledged, newest first. */
export function useNotifications() {
  const [messages, setMessages] = useState<Message[]>([]);
  const [consumer, setConsumer] = useState({ pending: 0, cursor: "" });
  const [error, setError] = useState<unknown>();

  const recount = useCallback(async () => {
    const { consumers } = await request(UnreadDocument, {});
    if (consumers[0]) setConsumer(consumers[0]);
  }, []);

  useEffect(() => {
    let timer: number | undefined;
    function recountSoon() {
      clearTimeout(timer);
      timer = window.setTimeout(() => recount().catch(setError), COUNT_DELAY_MS);
    }

    const unsubscribe = subscribe(
      NotificationsDocument,
      {},
      {
        onResult({ feed }) {
          setMessages((known) => withMessage(known, feed));
          recountSoon();
        },
        onError: setError,
      },
    );
    // The user may have read the notifications in another tab.
    addEventListener("focus", recountSoon);
    return () => {
      unsubscribe();
      removeEventListener("focus", recountSoon);
      clearTimeout(timer);
    };
  }, [recount]);

  /** Acknowledging the newest event acknowledges all the earlier ones too. */
  async function markAllRead() {
    const receipt = messages[0]?.receipt;
    if (receipt) await request(MarkReadDocument, { receipt });
    await recount();
  }

  // Event ids sort in the order of the log, and `cursor` is the last one that was acknowledged.
  const unread = messages
    .map(({ envelope }) => envelope)
    .filter(({ eventId }) => eventId > consumer.cursor);
  return { unread, pending: consumer.pending, markAllRead, error };
}

/** After a reconnection, the gateway sends the unacknowledged events again. */
function withMessage(known: Message[], message: Message): Message[] {
  const isKnown = known.some(({ envelope }) => envelope.eventId === message.envelope.eventId);
  return isKnown ? known : [message, ...known];
}
