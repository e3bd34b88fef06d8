// Written by `satchel enable`, and deleted by `satchel disable`. It sends OpenCode's requests
// through Satchel's service, but only once it has made sure that the port is the service's.
import { execFile } from "node:child_process"

const { command, providers } = SET_UP

// Starts the service if need be. Gives this project's archive, or nothing if there is no service.
const check = (cwd) =>
  new Promise((resolve) =>
    execFile(command[0], command.slice(1), { cwd }, (error, out) => resolve(error ? "" : out.trim())),
  )

const asRules = (value) => (typeof value === "string" ? { "*": value } : { ...value })

export const Satchel = async ({ directory }) => {
  if (process.env.SATCHEL_TASK) return {} // `satchel run` has set things up already
  const routed = new Set()
  return {
    async config(config) {
      const archive = await check(directory)
      if (!archive) return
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
      if (routed.size && !(await check(directory)))
        throw new Error("Satchel's service is not there; start OpenCode again")
    },
    async "shell.env"({ sessionID }, { env }) {
      if (sessionID) env.OPENCODE_SESSION_ID = sessionID
    },
  }
}
