// Runs in every page before its own scripts. It adds `__lapwing`, which tab.rs calls.
(() => {
  /** The page's timers that are yet to fire, with when each is due. @type {Map<unknown, number>} */
  const timers = new Map();
  let hasLiveSource = false;
  /** The first that no script has caught. @type {string | null} */
  let error = null;
  addEventListener("error", (it) => (error ??= it.message));
  addEventListener("unhandledrejection", (it) => (error ??= String(it.reason)));

  const later = window.setTimeout.bind(window);
  window.setTimeout = new Proxy(window.setTimeout, {
    apply(set, self, args) {
      const id = Reflect.apply(set, self, args);
      const delay = Number(args[1]) || 0;
      timers.set(id, performance.now() + delay);
      later(() => timers.delete(id), delay);
      return id;
    },
  });
  window.clearTimeout = new Proxy(window.clearTimeout, {
    apply(clear, self, args) {
      timers.delete(args[0]);
      return Reflect.apply(clear, self, args);
    },
  });

  /** @template {Function} T @param {T} source @returns {T} */
  const noticed = (source) =>
    new Proxy(source, {
      apply(call, self, args) {
        hasLiveSource = true;
        return Reflect.apply(call, self, args);
      },
      construct(make, args, kind) {
        hasLiveSource = true;
        const made = Reflect.construct(make, args, kind);
        if (made.url) {
          // Its first message may correct the page, and is waited for like a timer.
          timers.set(made, 0);
          for (const end of ["message", "error", "close"]) made.addEventListener(end, () => timers.delete(made));
        }
        return made;
      },
    });
  window.setInterval = noticed(window.setInterval);
  window.WebSocket = noticed(window.WebSocket);
  window.EventSource = noticed(window.EventSource);
  window.Worker = noticed(window.Worker);

  /** @param {Document | ShadowRoot} root @returns {(Document | ShadowRoot)[]} */
  const roots = (root) => [
    root,
    ...[...root.querySelectorAll("*")].flatMap((it) => (it.shadowRoot ? roots(it.shadowRoot) : [])),
  ];

  /** @param {string} selector */
  const elements = (selector) => roots(document).flatMap((it) => [...it.querySelectorAll(selector)]);

  /** @param {string} selector */
  const visible = (selector) =>
    elements(selector).find((it) => it.getClientRects().length > 0 && getComputedStyle(it).visibility === "visible");

  /** What is shown inside a node, which for a web component is not its children.
   * @param {Node} node @returns {Node[]} */
  const contents = (node) => {
    if (node instanceof Element && node.shadowRoot) return [...node.shadowRoot.childNodes];
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    return assigned.length > 0 ? assigned : [...node.childNodes];
  };

  /** Whether it has words that its styles hide. @param {Node} node */
  const isHidden = (node) =>
    node instanceof HTMLElement &&
    !node.matches("head, head *, script, style") &&
    getComputedStyle(node).display === "none" &&
    Boolean(node.textContent?.trim());

  /** @param {Element} it @returns {boolean} */
  const isShown = (it) => !isHidden(it) && (it.matches("script") || !it.parentElement || isShown(it.parentElement));

  /** @param {Node} node @returns {string} */
  const words = (node) => {
    if (!(node instanceof HTMLElement)) return node.textContent ?? "";
    const attribute = ["content", "value", "href", "src"].map((it) => node.getAttribute(it)).find(Boolean);
    return node.innerText.trim() || node.shadowRoot?.textContent || attribute || "";
  };

  /** Null if the browser does not know the syntax. @param {string} selector */
  const selected = (selector) => {
    try {
      if (!/^(xpath:|\/|[a-z-]*\()/.test(selector)) return elements(selector).filter(isShown).map(words).join("\n").trim();
      return document.evaluate(selector.replace(/^xpath:/, ""), document, null, XPathResult.STRING_TYPE).stringValue.trim();
    } catch {
      return null;
    }
  };

  /** A copy in a document where nothing loads or runs, with what the styles hide marked as hidden.
   * @param {Node} node @param {Document} inert @returns {Node} */
  const flatten = (node, inert) => {
    const copy = inert.importNode(node, false);
    for (const child of contents(node)) copy.appendChild(flatten(child, inert));
    if (copy instanceof Element && isHidden(node)) copy.setAttribute("hidden", "by-style");
    return copy;
  };

  const lapwing = {
    /** @param {string | null} wanted @param {string} mounts @param {string} placeholder */
    state(wanted, mounts, placeholder) {
      const part = wanted === null ? null : selected(wanted);
      const text = part ?? (document.body ? words(document.body) : "");
      const isWaiting = text.split("\n").some((line) => new RegExp(placeholder, "i").test(line.trim()));
      const isEmpty = (/** @type {Element} */ it) => contents(it).every((child) => !child.textContent?.trim());
      const hasEmptyMount = part === null && [...document.querySelectorAll(mounts)].some(isEmpty);
      let digest = 0;
      for (let at = 0; at < text.length; at++) digest = (Math.imul(digest, 31) + text.charCodeAt(at)) | 0;
      const now = performance.now();
      return {
        isParsed: document.readyState !== "loading",
        isLoaded: document.readyState === "complete",
        digest,
        isLacking: text === "" || (text.length < 2000 && (isWaiting || hasEmptyMount)),
        hasPlaceholder: isWaiting,
        nextTimer: timers.size > 0 ? Math.max(0, [...timers.values()].reduce((a, b) => Math.min(a, b)) - now) : null,
        hasLiveSource,
      };
    },

    /** @param {string} selector */
    shows: (selector) => visible(selector) !== undefined,

    /** Puts the cursor in a field, or chooses from a list. @param {string} selector @param {string} text */
    enter(selector, text) {
      const field = visible(selector);
      if (!(field instanceof HTMLElement) || field.matches(":disabled")) return "absent";
      if (field instanceof HTMLSelectElement) {
        const option = [...field.options].find((it) => it.value === text || it.label.trim() === text);
        if (!option) return "noSuchOption";
        option.selected = true;
        for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind, { bubbles: true }));
        return "chosen";
      }
      if (!field.matches(":read-write")) return "notForText";
      // What is typed stays out of screenshots.
      field.style.setProperty("-webkit-text-security", "disc", "important");
      field.focus();
      if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) field.select();
      else getSelection()?.selectAllChildren(field);
      return field.matches("[type=password i]") ? "password" : "text";
    },

    /** Gives the point to click at. What lies under a banner is clicked from here. @param {string} selector */
    aim(selector) {
      const target = visible(selector);
      if (!target || target.matches(":disabled")) return "absent";
      target.scrollIntoView({ block: "center", behavior: "instant" });
      const box = target.getBoundingClientRect();
      const at = { x: box.x + box.width / 2, y: box.y + box.height / 2 };
      if (target.contains(document.elementFromPoint(at.x, at.y))) return { at };
      later(() => target.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, composed: true })));
      return "clicked";
    },

    /** Scrolls to what a screenshot should show. @param {string} selector */
    reveal(selector) {
      const target = visible(selector);
      if (target && target.getBoundingClientRect().top > innerHeight - 100) target.scrollIntoView({ block: "center", behavior: "instant" });
      return true;
    },

    /** @param {number} limit */
    snapshot(limit) {
      const copy = flatten(document.documentElement, document.implementation.createHTMLDocument());
      if (copy instanceof Element) copy.setAttribute("data-lapwing-rendered", "");
      const html = copy instanceof Element ? copy.outerHTML : "";
      const wellFormed = html.length > limit ? null : html.replace(/\p{Surrogate}/gu, "\ufffd");
      return { url: location.href, contentType: document.contentType, html: wellFormed, error: error?.slice(0, 1000).replace(/\p{Surrogate}/gu, "") };
    },
  };
  Object.defineProperty(window, "__lapwing", { value: lapwing });
})();
