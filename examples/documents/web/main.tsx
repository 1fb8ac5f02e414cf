import { createRoot } from "react-dom/client";
import { App } from "./App";
import { SignIn } from "./SignIn";
import { user } from "./session";

const root = document.getElementById("root");
if (root) createRoot(root).render(user ? <App /> : <SignIn />);
