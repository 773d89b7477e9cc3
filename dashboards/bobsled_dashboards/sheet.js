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

function onKey(root, event) {
  const [origin] = event.composedPath()
  const inForm = event.composedPath().some((node) => node.matches?.("input, textarea, [role=dialog], [role=listbox]"))
  if (inForm || event.ctrlKey || event.metaKey || event.altKey) return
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

function ownThePage(root, model) {
  // An address that the person went to may be completed by the server, which must not add to their history.
  let completing = false
  const showWanted = () => root.querySelector("[data-wanted]")?.scrollIntoView({block: "center"})
  history.replaceState(null, "", model.address)
  setTimeout(showWanted, 100)
  addEventListener("popstate", () => {
    completing = true
    model.send_msg({visit: location.search})
  })
  addEventListener("click", () => (completing = false), true)
  addEventListener("keydown", (event) => onKey(root, event))
  model.on("address", () => {
    const grows = model.address.startsWith(`/${location.search}&at=`)
    history[completing || grows ? "replaceState" : "pushState"](null, "", model.address)
    completing = false
    requestAnimationFrame(() => {
      root.querySelector("h1")?.scrollIntoView({block: "nearest"})
      showWanted()
    })
  })
  model.on("heading", () => (document.title = model.heading))
  model.on("dark", () => localStorage.setItem("bobsled-dark", model.dark))
  model.on("msg:custom", ({title, body, address}) => {
    if (window.Notification?.permission !== "granted") return
    new Notification(title, {body, tag: address}).onclick = () => {
      focus()
      model.send_msg({visit: address.slice(1)})
    }
  })
  const report = () => model.send_msg({notifications: window.Notification?.permission ?? "denied"})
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
  model.on("html", () => draw(root, model.html))
  model.on("dark", shade)
  draw(root, model.html)
  shade()
  root.addEventListener("click", (event) => {
    const target = event.target.closest("a[href], [data-act]")
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return
    event.preventDefault()
    const {act, given} = target.dataset
    model.send_msg(act ? {act, given: JSON.parse(given)} : {visit: target.search})
  })
  if (model.main) ownThePage(root, model)
  return root
}
