// Written by Satchel, and deleted by `satchel disable`. It sends OpenCode's requests through
// Satchel's service, but only once it has made sure that the port is the service's. It also spares
// the user a question before a call that only reads this repository's history or archives.
import { execFile } from "node:child_process"
import { existsSync } from "node:fs"
import { resolve, sep } from "node:path"

// `guard` starts the service if need be, checks the port, and prints this project's archive.
// `satchel run` holds its own port, and gives no guard. Version 1 has an address for each of its
// `providers`. Version 2 has one `address`, and in a run the id of Satchel's process, `runner`.
const { hook, guard, providers, address, archives, runner } = SET_UP
const READING_TOOLS = { bash: "Bash", shell: "Bash", read: "Read", grep: "Grep", glob: "Glob" }
const QUESTIONS = ["bash", "shell", "external_directory"]
const MANAGED_URL = /^(?:http|ws)(s?:[^?]+?)(\/(?:messages|responses|chat\/completions)(?:\?.*)?)$/

// Gives what the program prints for this event, or nothing if it fails.
const ask = ([program, ...args], cwd, event = {}) =>
  new Promise((done) => {
    const options = { cwd, env: { ...process.env, CLAUDE_PROJECT_DIR: cwd } }
    const child = execFile(program, args, options, (error, out) => done(error ? "" : out.trim()))
    child.stdin?.on("error", () => {}).end(JSON.stringify(event))
  })

async function onlyReadsOurs(directory, sessionID, tool, args) {
  const { command, path, workdir = "." } = args ?? {}
  if (!READING_TOOLS[tool] || !/satchel|archive/.test(command ?? path)) return false
  const answer = await ask(hook, directory, {
    hook_event_name: "PermissionRequest",
    session_id: sessionID,
    cwd: resolve(directory, workdir),
    tool_name: READING_TOOLS[tool],
    tool_input: { command, path },
  })
  return answer.includes('"allow"')
}

// A company's proxy must not get what is meant for Satchel. Version 2 sees to that itself.
function bypassProxy() {
  const { env } = process
  if (env.http_proxy || env.HTTP_PROXY || env.all_proxy || env.ALL_PROXY)
    env.no_proxy = [env.no_proxy || env.NO_PROXY, "127.0.0.1"].filter(Boolean).join()
}

const asRules = (value) => (typeof value === "string" ? { "*": value } : { ...value })

async function forVersion1({ client, directory }) {
  if (guard && process.env.SATCHEL_TASK) return {} // `satchel run` has set things up already
  const routed = new Set()
  const isPrintMode = process.argv.slice(2).find((word) => !word.startsWith("-")) === "run"
  const granted = new Map() // by conversation and call, its command if it has one
  return {
    async config(config) {
      const archive = guard && (await ask(guard, directory))
      if (!archive) return
      bypassProxy()
      for (const [name, { address, needsBaseURL }] of Object.entries(providers)) {
        const theirs = config.provider?.[name]?.options?.baseURL
        if (needsBaseURL && !theirs) continue
        const options = (((config.provider ??= {})[name] ??= {}).options ??= {})
        options.headers = { ...options.headers, "x-satchel-folder": encodeURIComponent(directory) }
        if (isPrintMode) options.headers["x-satchel-print-mode"] = "true"
        if (theirs && theirs !== address)
          options.headers["x-satchel-upstream"] = encodeURIComponent(theirs)
        options.baseURL = address
        routed.add(name)
      }
      const rules = (config.permission = asRules(config.permission))
      rules.external_directory = { ...asRules(rules.external_directory), [`${archive}/*`]: "allow" }
      // OpenCode matches edits against a path relative to the project.
      rules.edit = { ...asRules(rules.edit), [`*/archive/${archive.split("/").pop()}/*`]: "deny" }
    },
    async "chat.message"() {
      if (routed.size && !(await ask(guard, directory)))
        throw new Error("Satchel's service is not there; start OpenCode again")
    },
    // The answer is worked out first, since `event` must not wait.
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      granted.delete(sessionID + callID)
      const named = tool === "read" ? { path: args?.filePath } : args
      if (await onlyReadsOurs(directory, sessionID, tool, named))
        granted.set(sessionID + callID, named.command)
    },
    async event({ event: { type, properties: asked } }) {
      if (type !== "permission.asked") return
      const call = asked.sessionID + asked.tool?.callID
      if (!granted.has(call) || granted.get(call) !== asked.metadata?.command) return
      if (!QUESTIONS.includes(asked.permission)) return
      const path = { id: asked.sessionID, permissionID: asked.id }
      // OpenCode calls this before it sends the same object to its clients. `opencode run` refuses
      // each question of its conversation at once, so this one is taken out of the conversation.
      asked.sessionID = "ses_satchel"
      await client.postSessionIdPermissionsPermissionId({ path, body: { response: "once" } })
    },
    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env.OPENCODE_SESSION_ID = sessionID
    },
  }
}

// A server that a command of the agent's has started may have this plugin, and outlive the run.
function runGoesOn() {
  try {
    return existsSync(import.meta.dirname) && process.kill(runner, 0)
  } catch {
    return false
  }
}

async function forVersion2({ location: { directory }, session, tool, permission }) {
  if (!address) return // it was set up for version 1, as `satchel status` will say

  // Gives the URL and the headers that lead through Satchel, or nothing for the direct way.
  async function detour(url, headers) {
    const [, base, path] = MANAGED_URL.exec(url) ?? []
    const isSignedForItsHost = headers.get("authorization")?.startsWith("AWS4-")
    if (!base || isSignedForItsHost) return
    if (!(guard ? await ask(guard, directory) : runGoesOn())) return
    headers.set("x-satchel-upstream", encodeURIComponent(`http${base}`))
    headers.set("x-satchel-folder", encodeURIComponent(directory))
    return address + path
  }

  await session.hook("http.request", async (sent) => {
    const url = await detour(sent.request.url, sent.request.headers)
    if (url) sent.request = new Request(url, sent.request)
  })
  // Satchel refuses a WebSocket, and OpenCode then uses HTTP for the rest of the conversation.
  await session.hook("experimental.ws.handshake", async (opening) => {
    const url = await detour(opening.url, new Headers(opening.headers))
    if (url) opening.url = url.replace("http", "ws")
  })

  const calls = new Map() // those under way, as any later plugin leaves them
  await tool.hook("execute.before", (call) => void calls.set(call.sessionID + call.id, call))
  await tool.hook("execute.after", (call) => void calls.delete(call.sessionID + call.id))
  // It is not consulted about what a rule denies.
  await permission.hook("evaluate", async (asked) => {
    const { action, resources, sessionID, source } = asked
    const call = calls.get(sessionID + source?.id)
    const isArchived = (file) => resolve(directory, file).startsWith(archives + sep)
    if (action === "edit" && resources.some(isArchived)) asked.effect = "deny"
    if (asked.effect !== "ask" || !call || !QUESTIONS.includes(action)) return
    if (await onlyReadsOurs(directory, sessionID, call.tool, call.input)) asked.effect = "allow"
  })
}

export default { id: guard ? "satchel" : "satchel-run", server: forVersion1, setup: forVersion2 }
