import type { OrderKey } from "../../gateway/webhooks";

export const ORDERS: Record<OrderKey, { label: string; hint: string }> = {
  NONE: { label: "No strict order", hint: "Later events may pass one that failed." },
  DEVICE: { label: "By device", hint: "A failed event holds back its device's later ones." },
  USER: { label: "By user", hint: "A failed event holds back its user's later ones." },
  GROUP: { label: "By group", hint: "A failed event holds back its group's later ones." },
  ALL: { label: "All in order", hint: "A failed event holds back all later ones." },
};
