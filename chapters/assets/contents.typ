// The template would list whatever follows the last part as chapters of that part.
#set outline(target: selector(heading).before(<references>, inclusive: false))
#show outline.where(title: auto): parts => {
  parts
  block(width: 100%, above: 0.7cm, inset: 5pt, fill: luma(230), sticky: true, align(center,
    text(size: 1.5em, weight: "bold")[References and appendices]
  ))
  outline(title: none, depth: 1, target: selector(heading).after(<references>))
}
