// Satchel's extension for pi; `satchel disable` deletes this copy. It sends pi's requests through
// Satchel, shows the status line and cuts, and adds the /satchel commands.
//
// pi shapes a request by its provider's URL, so no base URL is changed. A finished request is
// turned to Satchel on its way out, with headers that say where it was going.
import { execFile } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { getAgentDir } from "@earendil-works/pi-coding-agent"

const MANAGED_APIS = /^(anthropic-messages|openai-completions|(azure-)?openai(-codex)?-responses)$/
const SETTLE_MS = 400 // by then the service has worked out the last reply's figures

// Gives what the program prints for this event, or nothing if it fails.
const ask = ([program, ...args], event = {}) =>
  new Promise((done) => {
    const child = execFile(program, args, (error, out) => done(error ? "" : out.trim()))
    child.stdin?.on("error", () => {}).end(JSON.stringify(event))
  })

const tell = (ctx, text, level = "info") =>
  ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text)

// The guard starts the service if need be. A run holds its port for as long as it lives.
async function holdsThePort({ guard, pid }) {
  try {
    return pid ? process.kill(pid, 0) : Boolean(await ask(guard))
  } catch {
    return false
  }
}

// The company's proxy that pi would take to this URL, unless NO_PROXY lists the host.
function outgoingProxy({ protocol }) {
  const { http_proxy, HTTP_PROXY, https_proxy, HTTPS_PROXY } = process.env
  return (protocol === "https:" && (https_proxy ?? HTTPS_PROXY)) || (http_proxy ?? HTTP_PROXY) || ""
}

// Keeps that proxy from taking what is meant for this one port.
function goDirectlyTo(url) {
  const exempt = process.env.no_proxy ?? process.env.NO_PROXY ?? ""
  if (outgoingProxy(url) && exempt !== "*" && !exempt.split(",").includes(url.host))
    process.env.no_proxy = exempt ? `${exempt},${url.host}` : url.host
}

function fetchThrough(proxy, facts, onAbsence) {
  return async (target, request) => {
    if (!(await holdsThePort(proxy))) {
      onAbsence()
      return fetch(target, request)
    }
    const url = new URL(target)
    const headers = new Headers(request.headers)
    const said = { ...facts, upstream: url.origin, proxy: outgoingProxy(url) }
    for (const [name, value] of Object.entries(said))
      if (value !== undefined) headers.set(`x-satchel-${name}`, encodeURIComponent(value))
    goDirectlyTo(new URL(proxy.address))
    return fetch(proxy.address + url.pathname + url.search, { ...request, headers })
  }
}

// No event lets an extension choose a request's `fetch`, so this wraps pi's own call for a reply.
function route(proxy, { modelRegistry: { runtime }, sessionManager, cwd, hasUI, ui }) {
  const warn = (text) => tell({ hasUI, ui }, `satchel: ${text}`, "warning")
  if (!runtime?.streamSimple || !runtime.isUsingSubscription)
    return warn("this version of pi cannot be managed, so its requests go straight to the provider")
  const { streamSimple } = Object.getPrototypeOf(runtime)
  const present = sessionManager.getSessionId()
  const fetches = {} // pi signs in again, on some logins, whenever it is given another
  let isWarned = false
  const onAbsence = () => {
    if (!isWarned) warn("its service is not there, so requests go around it; see `satchel status`")
    isWarned = true
  }
  runtime.streamSimple = (model, context, options = {}) => {
    if (!MANAGED_APIS.test(model.api) || options.fetch)
      return streamSimple.call(runtime, model, context, options)
    const isSummary = options.cacheRetention === "none" // it has an id of its own
    const facts = {
      "pi-session": (!isSummary && options.sessionId) || present,
      folder: cwd,
      "print-mode": !hasUI || undefined,
      plan: runtime.isUsingSubscription(model.provider) || undefined,
    }
    return streamSimple.call(runtime, model, context, {
      ...options,
      fetch: (fetches[JSON.stringify(facts)] ??= fetchThrough(proxy, facts, onAbsence)),
      // A WebSocket, or a thread that the provider holds, would keep the history from Satchel.
      transport: "sse",
      disableContinuation: true,
    })
  }
}

function show(pi, { hook, statusLine, commands }) {
  const askHook = async (event) => JSON.parse((await ask(hook, event)) || "{}")
  const about = (ctx) => ({ session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd })
  let timer

  async function refresh(ctx) {
    ctx.ui.setStatus("satchel", await ask(statusLine, about(ctx)))
    const { systemMessage } = await askHook({ ...about(ctx), hook_event_name: "Stop" })
    if (systemMessage) tell(ctx, systemMessage)
  }

  function refreshSoon(_, ctx) {
    clearTimeout(timer)
    // `ctx` throws once the user has left its conversation.
    if (ctx.hasUI) timer = setTimeout(() => refresh(ctx).catch(() => {}), SETTLE_MS).unref()
  }

  pi.on("session_start", refreshSoon)
  pi.on("turn_end", refreshSoon)
  for (const [name, description] of Object.entries(commands)) {
    async function handler(text, ctx) {
      const event = { ...about(ctx), hook_event_name: "UserPromptSubmit" }
      const { reason } = await askHook({ ...event, prompt: `satchel:${name} ${text}` })
      tell(ctx, reason ?? "Satchel did not answer; `satchel status` may tell why.")
    }
    pi.registerCommand(`satchel:${name}`, { description, handler })
  }
}

// Empty if it cannot be read, since pi does not start when an extension throws.
function setUpOf(isCopy) {
  try {
    const file = join(getAgentDir(), "satchel.json")
    return { ...JSON.parse(isCopy ? readFileSync(file) : process.env.PI_SATCHEL) }
  } catch {
    return {}
  }
}

export default function (pi) {
  const isCopy = !import.meta.url.endsWith("/extension.js")
  const isRun = process.argv.some((word) => /launch.pi.extension\.js$/.test(word))
  if (isCopy && isRun) return // `satchel run` has loaded the original
  const { proxy, screen, servers = {} } = setUpOf(isCopy)
  if (proxy) pi.on("session_start", (_, ctx) => route(proxy, ctx))
  if (screen) show(pi, screen)
  for (const [name, entry] of Object.entries(servers)) pi.registerMcpServer(name, entry)
}
