// Earlier texts of one script. A spell of typing counts as one change.

export class UndoList {
  #past = [];
  #future = [];
  #typing = false;

  /** Call with the text that is about to be replaced. */
  keep(text, typing = false) {
    if (!(typing && this.#typing)) this.#past.push(text);
    this.#future = [];
    this.#typing = typing;
  }

  undo(text) {
    return this.#travel(text, this.#past, this.#future);
  }

  redo(text) {
    return this.#travel(text, this.#future, this.#past);
  }

  #travel(text, from, to) {
    this.#typing = false;
    if (!from.length) return text;
    to.push(text);
    return from.pop();
  }
}
