routes:
  - name: import
    from: {queue: xml-orders}
    steps:
      - xml_to_json: {lists: [line]}
      - jq: |
          .order | {id: .["@id"], country, total: (.line | map(.price | tonumber) | add)}
    to:
      - {when: "body.total >= 1000", queue: review}
      - {when: "body.total < 1000 AND body.country <> 'DE'", queue: export}
      - {otherwise: true, queue: domestic}
