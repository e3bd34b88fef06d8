// Written by Satchel, and deleted by `satchel disable`. It sends OpenCode's requests through
// Satchel's service, but only once it has made sure that the port is the service's. It also answers
// OpenCode's question before a call that only reads this repository's history or archives.
import { execFile } from "node:child_process"
import { resolve } from "node:path"

const { hook, guard, providers } = SET_UP // `satchel run` holds its own port, and gives no guard
const READING_TOOLS = { bash: "Bash", read: "Read", grep: "Grep", glob: "Glob" }

// Gives what the program prints for this event, or nothing if it fails.
const ask = ([program, ...args], cwd, event = {}) =>
  new Promise((done) => {
    const options = { cwd, env: { ...process.env, CLAUDE_PROJECT_DIR: cwd } }
    const child = execFile(program, args, options, (error, out) => done(error ? "" : out.trim()))
    child.stdin?.on("error", () => {}).end(JSON.stringify(event))
  })

const asRules = (value) => (typeof value === "string" ? { "*": value } : { ...value })

export const Satchel = async ({ client, directory }) => {
  if (guard && process.env.SATCHEL_TASK) return {} // `satchel run` has set things up already
  const routed = new Set()
  const granted = new Map() // by conversation and call, its command if it has one
  return {
    async config(config) {
      // The guard starts the service if need be, and prints this project's archive.
      const archive = guard && (await ask(guard, directory))
      if (!archive) return
      const { env } = process // a company's proxy must not get what is meant for the service
      if (env.http_proxy || env.HTTP_PROXY || env.all_proxy || env.ALL_PROXY)
        env.no_proxy = [env.no_proxy || env.NO_PROXY, "127.0.0.1"].filter(Boolean).join()
      for (const [name, { address, needsBaseURL }] of Object.entries(providers)) {
        const theirs = config.provider?.[name]?.options?.baseURL
        if (needsBaseURL && !theirs) continue
        const options = (((config.provider ??= {})[name] ??= {}).options ??= {})
        options.headers = { ...options.headers, "x-satchel-folder": encodeURIComponent(directory) }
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
    // The answer is worked out first, since `opencode run` refuses any question that stays open.
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      granted.delete(sessionID + callID)
      const { command, filePath, path, workdir = "." } = args ?? {}
      if (!READING_TOOLS[tool] || !/satchel|archive/.test(command ?? filePath ?? path)) return
      const answer = await ask(hook, directory, {
        hook_event_name: "PermissionRequest",
        session_id: sessionID,
        cwd: resolve(directory, workdir),
        tool_name: READING_TOOLS[tool],
        tool_input: { command, path: tool === "read" ? filePath : path },
      })
      if (answer.includes('"allow"')) granted.set(sessionID + callID, command)
    },
    async event({ event: { type, properties: asked } }) {
      if (type !== "permission.asked") return
      const call = asked.sessionID + asked.tool?.callID
      if (!granted.has(call) || granted.get(call) !== asked.metadata?.command) return
      if (!["bash", "external_directory"].includes(asked.permission)) return
      const path = { id: asked.sessionID, permissionID: asked.id }
      await client.postSessionIdPermissionsPermissionId({ path, body: { response: "once" } })
    },
    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env.OPENCODE_SESSION_ID = sessionID
    },
  }
}
