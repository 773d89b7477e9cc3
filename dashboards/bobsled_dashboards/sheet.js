// Shows HTML that inert.py made, and reports clicks on its links and buttons.

// Update in place, so that focus, selection and scrolling survive each push.
function morph(node, wanted) {
  const children = [...wanted.childNodes]
  children.forEach((child, position) => {
    const present = node.childNodes[position]
    // A button that would do something else is a new button, so a click or focus on the old one cannot carry over.
    if (!present) return node.append(child)
    if (present.nodeName !== child.nodeName || present.dataset?.given !== child.dataset?.given) {
      return present.replaceWith(child)
    }
    if (present.isEqualNode(child)) return
    if (child.nodeType !== Node.ELEMENT_NODE) return (present.nodeValue = child.nodeValue)
    if (present.open) child.open = true
    for (const name of present.getAttributeNames()) if (!child.hasAttribute(name)) present.removeAttribute(name)
    for (const {name, value} of child.attributes) present.setAttribute(name, value)
    morph(present, child)
  })
  while (node.childNodes.length > children.length) node.lastChild.remove()
}

const atEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight < 40

function draw(root, html) {
  const template = document.createElement("template")
  template.innerHTML = html
  const following = [...root.querySelectorAll("[data-follow]")].every(atEnd)
  morph(root, template.content)
  if (following) root.querySelectorAll("[data-follow]").forEach((box) => (box.scrollTop = box.scrollHeight))
}

function deepFind(node, selector) {
  for (const element of node.querySelectorAll("*")) {
    const found = element.matches(selector) ? element : element.shadowRoot && deepFind(element.shadowRoot, selector)
    if (found) return found
  }
}

function inWidget(name, selector) {
  const widget = deepFind(document, `.${name}`)
  return widget && deepFind(widget.shadowRoot ?? widget, selector)
}

function onChange(model, key, react) {
  let last = model.shown[key]
  model.on("shown", () => last !== (last = model.shown[key]) && react())
}

// Messages are numbered, so that the page knows whether what it shows is the answer to the last one.
function converse(root, model) {
  const talk = {sent: 0, waits: () => model.shown.answered < talk.sent}
  const mark = () => root.setAttribute("aria-busy", talk.waits())
  model.on("shown", mark)
  talk.send = (message) => {
    model.send_msg({...message, number: ++talk.sent})
    mark()
    return talk.sent
  }
  return talk
}

function onShortcut(root, event, origin) {
  const step = {ArrowDown: 1, ArrowUp: -1}[event.key]
  if (step && origin.matches?.(".line button")) {
    const lines = [...root.querySelectorAll(".line button")]
    lines[lines.indexOf(origin) + step]?.focus()
    return event.preventDefault()
  }
  const target = root.querySelector(`[data-key="${CSS.escape(event.key)}"]`)
  if (!target) return
  event.preventDefault()
  // One stray key never decides a gate: it only moves the focus there.
  target.hasAttribute("data-confirm") ? target.focus() : target.click()
}

// A dialog comes by way of the server. Keys pressed meanwhile are meant for it, and must not act on the page.
function ownTheKeyboard(root, model, talk) {
  let typedAhead = ""
  let opener = null
  const busy = () => talk.waits() || model.asking > 0
  const focused = () => root.getRootNode().activeElement
  const rest = (on = root) => on.focus({preventScroll: true})
  const decides = (node) => node?.matches?.("[data-confirm]")

  function enterDialog() {
    const field = inWidget(`first-field-${model.asking}`, "input, textarea")
    field?.focus()
    if (!field?.matches(":focus")) return false
    if (typedAhead) {
      field.setSelectionRange(field.value.length, field.value.length)
      document.execCommand("insertText", false, typedAhead)
    }
    typedAhead = ""
    return true
  }

  function whileBusy(event, origin) {
    const inDialog = event.composedPath().some((node) => node.matches?.("[role=dialog], [role=listbox]"))
    const inField = inDialog && origin.matches("input, textarea")
    if (inField && event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault()
      event.stopPropagation()
      return inWidget(`verb-${model.asking}`, "button")?.click()
    }
    if (event.ctrlKey || event.metaKey || event.altKey) return
    if (inField && typedAhead) enterDialog()
    if (inDialog && !origin.matches("[role=dialog]")) return
    if (event.key === "Enter") event.preventDefault()
    if (event.key === "Backspace") typedAhead = typedAhead.slice(0, -1)
    if (event.key.length > 1) return
    event.preventDefault()
    typedAhead += event.key
    if (model.asking) enterDialog()
  }

  function onKey(event) {
    const [origin] = event.composedPath()
    if (busy()) return whileBusy(event, origin)
    if (event.ctrlKey || event.metaKey || event.altKey) return
    if (decides(origin) && (event.key === " " || event.repeat)) event.preventDefault()
    // Someone who goes on typing did not mean to be on this button.
    if (decides(origin) && event.key.length === 1) rest()
    const inForm = event.composedPath().some((node) => node.matches?.("input, textarea, [role=dialog], [role=listbox]"))
    if (!inForm) onShortcut(root, event, origin)
  }

  addEventListener("keydown", onKey, true)
  root.addEventListener("keyup", (event) => event.key === " " && decides(event.target) && event.preventDefault())
  model.on("asking", () => {
    const asked = model.asking
    const soon = (tries) => model.asking === asked && tries && !enterDialog() && setTimeout(soon, 50, tries - 1)
    if (asked) return soon(40)
    typedAhead = ""
    setTimeout(() => busy() || root.contains(focused()) || rest(opener?.isConnected ? opener : root), 50)
  })

  // The page scrolls by keyboard only while the focus is inside it.
  const keepFocus = () => model.asking || document.activeElement !== document.body || rest()
  function takeFocus(tries) {
    keepFocus()
    if (tries && document.activeElement === document.body) setTimeout(takeFocus, 50, tries - 1)
  }
  root.tabIndex = -1
  takeFocus(200)
  model.on("shown", keepFocus)
  onChange(model, "address", () => model.asking || root.contains(focused()) || rest())

  return (message, target) => {
    typedAhead = ""
    opener = decides(target) ? null : target
    talk.send(message)
  }
}

function ownTheAddress(root, model, talk) {
  // An address that the person went to may be completed by the server, which must not add to their history.
  let completing = 0
  const showWanted = () => root.querySelector("[data-wanted]")?.scrollIntoView({block: "center"})
  history.replaceState(null, "", model.shown.address)
  setTimeout(showWanted, 100)
  addEventListener("popstate", () => (completing = talk.send({visit: location.search})))
  model.on("shown", () => {
    // This was drawn before the server heard where the person has gone since.
    if (talk.waits()) return
    const [{address, answered}, here] = [model.shown, `/${location.search || "?"}`]
    const completes = answered === completing || address.startsWith(`${here}&at=`)
    if (address !== here) history[completes ? "replaceState" : "pushState"](null, "", address)
    completing = 0
  })
  onChange(model, "address", () =>
    requestAnimationFrame(() => {
      root.querySelector("h1")?.scrollIntoView({block: "nearest"})
      showWanted()
    }),
  )
}

function ownThePage(root, model, talk) {
  // A gate that a push put on an idle page has not been looked at until someone is there.
  for (const sign of ["pointerdown", "keydown", "wheel"]) {
    const present = () => {
      const unseen = root.querySelector("[data-unseen]")
      unseen?.removeAttribute("data-unseen")
      if (unseen) model.send_msg({present: true})
    }
    addEventListener(sign, present, {capture: true, passive: true})
  }
  model.on("heading", () => (document.title = model.heading))
  model.on("dark", () => localStorage.setItem("bobsled-dark", model.dark))
  model.on("msg:custom", ({title, body, address}) => {
    if (window.Notification?.permission !== "granted") return
    new Notification(title, {body, tag: address}).onclick = () => {
      focus()
      talk.send({visit: address.slice(1)})
    }
  })
  const report = () => talk.send({notifications: window.Notification?.permission ?? "denied"})
  root.addEventListener("click", (event) => {
    if (event.target.closest("[data-act=ask_to_notify]")) Notification.requestPermission().then(report)
  })
  const stored = localStorage.getItem("bobsled-dark")
  model.send_msg({dark: stored ? stored === "true" : matchMedia("(prefers-color-scheme: dark)").matches})
  report()
  document.title = model.heading
  Bokeh.documents[0].on_event("connection_lost", () => root.classList.add("cut-off"))
}

export function render({model}) {
  const root = document.createElement("div")
  root.className = "surface"
  const shade = () => (root.style.colorScheme = model.dark ? "dark" : "light")
  onChange(model, "html", () => draw(root, model.shown.html))
  model.on("dark", shade)
  draw(root, model.shown.html)
  shade()
  const talk = model.main && converse(root, model)
  const send = talk ? ownTheKeyboard(root, model, talk) : (message) => model.send_msg(message)
  root.addEventListener("click", (event) => {
    const target = event.target.closest("a[href]:not([download], [target]), [data-act]")
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return
    event.preventDefault()
    const {act, given} = target.dataset
    send(act ? {act, given: JSON.parse(given)} : {visit: target.search}, target)
  })
  if (talk) {
    ownTheAddress(root, model, talk)
    ownThePage(root, model, talk)
  }
  return root
}
