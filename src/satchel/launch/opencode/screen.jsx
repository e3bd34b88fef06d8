// Written by Satchel, and deleted by `satchel disable`. It shows Satchel's status line and cuts on
// OpenCode's screen, and adds its commands. None of this reaches the model.
import { execFile } from "node:child_process"
import { createEffect, createSignal } from "solid-js"

const { hook, statusLine, commands } = SET_UP
const SETTLE_MS = 400 // by then the service has worked out the last reply's figures
const TOAST_MS = 12000

// Gives what the program prints for this event, or nothing if it fails.
const ask = ([program, ...args], event) =>
  new Promise((resolve) => {
    const child = execFile(program, args, (error, out) => resolve(error ? "" : out.trim()))
    child.stdin?.on("error", () => {}).end(JSON.stringify(event))
  })

const askHook = async (event) => JSON.parse((await ask(hook, event)) || "{}")

async function tui(api) {
  const [lines, setLines] = createSignal({})
  const present = () => api.route.current.params?.sessionID
  let timer

  async function refresh() {
    const session_id = present()
    if (!session_id) return
    const line = await ask(statusLine, { session_id })
    setLines({ [session_id]: line })
    const { systemMessage: message } = await askHook({ hook_event_name: "Stop", session_id })
    if (message) api.ui.toast({ variant: "info", message, duration: TOAST_MS })
  }

  function refreshSoon() {
    clearTimeout(timer)
    timer = setTimeout(refresh, SETTLE_MS)
  }

  async function run(name, text) {
    const event = { hook_event_name: "UserPromptSubmit", cwd: api.state.path.directory }
    const { reason } = present()
      ? await askHook({ ...event, session_id: present(), prompt: `satchel:${name} ${text}` })
      : { reason: "Start a conversation first." }
    const message = reason ?? "Satchel did not answer; `satchel status` may tell why."
    api.ui.dialog.replace(() => <api.ui.DialogAlert title="Satchel" message={message} />)
    api.ui.dialog.setSize("large")
  }

  // OpenCode gives a plugin's command no arguments, so they are asked for.
  const askFor = (name, hint, title) =>
    api.ui.dialog.replace(() => (
      <api.ui.DialogPrompt title={title} placeholder={hint} onConfirm={(text) => run(name, text)} />
    ))

  function Line(props) {
    createEffect(() => props.session && refreshSoon())
    return <text fg={api.theme.current.textMuted}>{lines()[props.session] ?? ""}</text>
  }

  api.event.on("message.updated", ({ properties }) => properties.info.time.completed && refreshSoon())
  api.lifecycle.onDispose(() => clearTimeout(timer))
  api.slots.register({
    slots: { session_prompt_right: (_, props) => <Line session={props.session_id} /> },
  })
  api.keymap.registerLayer({
    commands: Object.entries(commands).map(([name, [hint, title]]) => ({
      name: `satchel.${name}`,
      slashName: `satchel:${name}`,
      title,
      category: "Satchel",
      namespace: "palette",
      run: () => (hint ? askFor(name, hint, title) : run(name, "")),
    })),
  })
}

export default { id: "satchel", tui }
