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

// Keeps the line of the conversation that `present` gives, and passes on the news of its cuts.
function statusOf(present, toast) {
  const [lines, setLines] = createSignal({})
  let timer

  async function refresh() {
    const session_id = present()
    if (!session_id) return
    const line = await ask(statusLine, { session_id })
    setLines({ [session_id]: line })
    const { systemMessage: message } = await askHook({ hook_event_name: "Stop", session_id })
    if (message) toast({ variant: "info", message, duration: TOAST_MS })
  }

  function refreshSoon() {
    clearTimeout(timer)
    timer = setTimeout(refresh, SETTLE_MS)
  }

  function Line(props) {
    createEffect(() => props.session && refreshSoon())
    return <text fg={props.colour}>{lines()[props.session] ?? ""}</text>
  }

  return { Line, refreshSoon, stop: () => clearTimeout(timer) }
}

async function answerTo(name, text, session_id, cwd) {
  if (!session_id) return "Start a conversation first."
  const prompt = `satchel:${name} ${text}`
  const { reason } = await askHook({ hook_event_name: "UserPromptSubmit", cwd, session_id, prompt })
  return reason ?? "Satchel did not answer; `satchel status` may tell why."
}

async function forVersion1(api) {
  const present = () => api.route.current.params?.sessionID
  const { Line, refreshSoon, stop } = statusOf(present, (toast) => api.ui.toast(toast))

  async function run(name, text) {
    const message = await answerTo(name, text, present(), api.state.path.directory)
    api.ui.dialog.replace(() => <api.ui.DialogAlert title="Satchel" message={message} />)
    api.ui.dialog.setSize("large")
  }

  // This version gives a plugin's command no arguments, so they are asked for.
  const askFor = (name, hint, title) =>
    api.ui.dialog.replace(() => (
      <api.ui.DialogPrompt title={title} placeholder={hint} onConfirm={(text) => run(name, text)} />
    ))

  api.event.on("message.updated", ({ properties }) => properties.info.time.completed && refreshSoon())
  api.lifecycle.onDispose(stop)
  api.slots.register({
    slots: {
      session_prompt_right: (_, props) => (
        <Line session={props.session_id} colour={api.theme.current.textMuted} />
      ),
    },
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

function forVersion2(api) {
  const { data, keymap, ui } = api
  const present = () => ui.router.current().sessionID
  const { Line, refreshSoon, stop } = statusOf(present, (toast) => ui.toast.show(toast))

  async function run(name, text = "") {
    const folder = data.session.get(present())?.location.directory
    const message = await answerTo(name, text, present(), folder)
    ui.dialog.alert({ title: "Satchel", message })
    ui.dialog.set({ size: "large" })
  }

  const entries = Object.entries(commands).map(([name, [hint, title]]) => ({
    id: `satchel.${name}`,
    slash: { name: `satchel:${name}`, arguments: hint ? true : undefined },
    title,
    group: "Satchel",
    palette: true,
    run: (text) => run(name, text),
  }))
  data.on("session.step.ended", refreshSoon)
  ui.slot({
    append: "prompt.footer.status",
    render: (props) => <Line session={props.sessionID} colour={api.theme.text.muted} />,
  })
  ui.slot({ append: "app", render: () => keymap.layer(() => ({ mode: "global", commands: entries })) })
  return stop
}

export default { id: "satchel", tui: forVersion1, setup: forVersion2 }
